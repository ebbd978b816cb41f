"""The two methods that annotators would use instead."""

import numpy as np


def _stretched(case):
    """Channels last, each from 0 to 1 between its outliers."""
    image = case.image.reshape(*case.truth.shape, -1).astype(np.float32)
    low, high = np.quantile(image, [0.001, 0.999], axis=tuple(range(case.truth.ndim))).astype(np.float32)
    return ((image - low) / (high - low + 1e-9)).clip(0, 1)


class Forest:
    """ilastik's method, on scikit-image and scikit-learn: 50 trees on filters from 1 to 8 pixels."""

    def __init__(self, case):
        from skimage.feature import multiscale_basic_features

        image, self._shape = _stretched(case), case.truth.shape
        parts = image if max(case.spacing) > 3 * min(case.spacing) else [image]  # Thick slices are filtered apart.
        filtered = [multiscale_basic_features(part, sigma_min=1, sigma_max=8, channel_axis=-1) for part in parts]
        self._features = np.hstack([values.reshape(case.truth.size, -1) for values in (image, np.array(filtered))])

    @staticmethod
    def trained(painted):
        """The trees, from pairs of a `Forest` and its scribbles."""
        from sklearn.ensemble import RandomForestClassifier

        features = np.vstack([forest._features[np.flatnonzero(scribbles)] for forest, scribbles in painted])
        labels = np.hstack([scribbles[scribbles > 0] for _, scribbles in painted])
        return RandomForestClassifier(50, n_jobs=-1, random_state=0).fit(features, labels)

    def predicted(self, trees):
        return trees.predict(self._features).reshape(self._shape)

    def labels(self, scribbles):
        return np.where(scribbles, scribbles, self.predicted(self.trained([(self, scribbles)])))


def grow_cut(case):
    """ITK's FastGrowCut, which 3D Slicer's Grow from seeds runs. It wants a grey volume, and ignores its rim."""
    import itk

    volumes = []
    for array in (1000 * _stretched(case).mean(axis=-1)).astype(np.int16), case.scribbles:
        volumes.append(itk.image_from_array(np.pad(np.array(array, ndmin=3), 1, "edge")))
        volumes[-1].SetSpacing([*reversed(case.spacing), 1.0][:3])
    grown = itk.array_from_image(itk.fast_grow_cut(volumes[0], seed_image=volumes[1]))
    return grown[1:-1, 1:-1, 1:-1].reshape(case.truth.shape)
