name: napari-scribbleseg
display_name: Scribble Segmentation
categories: [Annotation, Segmentation]
contributions:
  commands:
    - id: napari-scribbleseg.dock
      title: Segment from scribbles
      python_name: napari_scribbleseg.plugin.widgets.dock:ScribbleDock
    - id: napari-scribbleseg.sample_2d
      title: Open the 2D sample
      python_name: napari_scribbleseg.plugin.samples:sample_2d
    - id: napari-scribbleseg.sample_3d
      title: Open the 3D sample
      python_name: napari_scribbleseg.plugin.samples:sample_3d
  widgets:
    - command: napari-scribbleseg.dock
      display_name: Segment from scribbles
  sample_data:
    - command: napari-scribbleseg.sample_2d
      key: sample_2d
      display_name: Stained tissue with scribbles (2D)
    - command: napari-scribbleseg.sample_3d
      key: sample_3d
      display_name: Generated cells with scribbles (3D)
  menus:
    napari/layers/segment:
      - command: napari-scribbleseg.dock
