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
      python_name: napari_scribbleseg.plugin.samples.tissue:tissue
    - id: napari-scribbleseg.sample_3d
      title: Open the 3D sample
      python_name: napari_scribbleseg.plugin.samples.cells:cells
    - id: napari-scribbleseg.sample_rules
      title: Open the sample with a rule
      python_name: napari_scribbleseg.plugin.samples.fibres:fibres
    - id: napari-scribbleseg.read
      title: Open with spacing, units and orientation
      python_name: napari_scribbleseg.plugin.reading:get_reader
    - id: napari-scribbleseg.write_labels
      title: Save labels with their geometry and names
      python_name: napari_scribbleseg.plugin.writing:write_layer
  readers:
    - command: napari-scribbleseg.read
      accepts_directories: true
      filename_patterns:
        ["*.tif", "*.tiff", "*.btf", "*.tf8", "*.zarr", "*.nii", "*.nii.gz", "*.nrrd", "*.nhdr", "*.dcm", "*.ima",
         "*.png", "*.jpg", "*.jpeg"]
  writers:
    - command: napari-scribbleseg.write_labels
      display_name: Labels with geometry
      layer_types: [labels]
      filename_extensions: [.tif, .tiff, .nii.gz, .nii, .nrrd]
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
    - command: napari-scribbleseg.sample_rules
      key: sample_rules
      display_name: Generated nerve fibres with scribbles and a rule (2D)
  menus:
    napari/layers/segment:
      - command: napari-scribbleseg.dock
