"""NumPy held to the limits of CuPy, so that code which would fail on a GPU's arrays fails without one."""

import inspect

import numpy as np

try:
    import cupy
except ImportError:
    cupy = np


def _bare(value, *, host_allowed=False):
    if isinstance(value, Strict):
        return value.values
    if isinstance(value, np.ndarray) and value.ndim and not host_allowed:
        raise TypeError("A host array was given where a device array is needed.")
    if isinstance(value, list | tuple):
        return type(value)(_bare(part, host_allowed=host_allowed) for part in value)
    return value


def _wrapped(value):
    if isinstance(value, np.ndarray | np.generic):
        return Strict(np.asarray(value))
    return type(value)(map(_wrapped, value)) if type(value) in (list, tuple) else value


def _guarded(function, counterpart):
    """The NumPy function on strict arrays, if CuPy's takes the same arguments."""
    takes_host = function in (np.array, np.asarray)

    def call(*arguments, **keywords):
        if inspect.isfunction(counterpart):
            inspect.signature(counterpart).bind(*arguments, **keywords)
        if isinstance(function, np.ufunc) and "where" in keywords:
            raise TypeError("CuPy's ufuncs take no `where`.")
        if takes_host and getattr(arguments[0], "dtype", None) == np.longdouble != np.float64:
            raise ValueError("CuPy has no such dtype.")
        bare = {name: _bare(value) for name, value in keywords.items()}
        return _wrapped(function(*_bare(arguments, host_allowed=takes_host), **bare))

    return call


class Strict(np.lib.mixins.NDArrayOperatorsMixin):
    """An array that never mixes with host arrays, nor turns into one unasked."""

    def __init__(self, values):
        self.values = values

    def __array__(self, *_, **__):
        raise TypeError("A device array was given where a host array is needed.")

    def __array_ufunc__(self, ufunc, method, *arguments, **keywords):
        return _guarded(getattr(ufunc, method) if method != "__call__" else ufunc, None)(*arguments, **keywords)

    def __array_function__(self, function, _types, arguments, keywords):
        return _guarded(function, getattr(cupy, function.__name__))(*arguments, **keywords)

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        getattr(cupy.ndarray, name)
        found = getattr(self.values, name)
        if name in ("tolist", "item"):
            return found
        return _guarded(found, None) if callable(found) else _wrapped(found)

    def __getitem__(self, index):
        return _wrapped(self.values[_bare(index, host_allowed=True)])

    def __setitem__(self, index, value):
        self.values[_bare(index, host_allowed=True)] = _bare(value)

    def __iter__(self):
        return map(_wrapped, self.values)

    def __len__(self):
        return len(self.values)

    def __bool__(self):
        return bool(self.values)

    def __int__(self):
        return int(self.values)

    def __float__(self):
        return float(self.values)


class StrictModule:
    """Stands in for the module `cupy`."""

    def __getattr__(self, name):
        counterpart, found = getattr(cupy, name), getattr(np, name)
        return _guarded(found, counterpart) if callable(found) and not inspect.isclass(found) else found
