name: napari-texseg
display_name: Texture segmentation
visibility: public
categories: ["Segmentation", "Annotation", "Image Processing"]
contributions:
  commands:
    - id: napari-texseg.segment
      python_name: napari_texseg.gui.widgets:SegmentWidget
      title: Segment by texture
    - id: napari-texseg.features
      python_name: napari_texseg.gui.widgets:FeaturesWidget
      title: Texture features
    - id: napari-texseg.reduce
      python_name: napari_texseg.gui.widgets:ReduceWidget
      title: Reduce features
    - id: napari-texseg.measure
      python_name: napari_texseg.gui.widgets:MeasureWidget
      title: Measure a segmentation
    - id: napari-texseg.read
      python_name: napari_texseg.gui.reader:get_reader
      title: Open an image lazily
    - id: napari-texseg.textures
      python_name: napari_texseg.gui.reader:textures
      title: Three textures, with strokes
    - id: napari-texseg.tissue
      python_name: napari_texseg.gui.reader:tissue
      title: Stained tissue, with strokes
  widgets:
    - command: napari-texseg.segment
      display_name: Segment
      tabify: true
    - command: napari-texseg.features
      display_name: Texture features
      tabify: true
    - command: napari-texseg.reduce
      display_name: Reduce
      tabify: true
    - command: napari-texseg.measure
      display_name: Measure
      tabify: true
  menus:
    napari/layers/measure:
      - command: napari-texseg.measure
    napari/layers/segment:
      - command: napari-texseg.segment
    napari/layers/filter:
      - command: napari-texseg.features
      - command: napari-texseg.reduce
  readers:
    - command: napari-texseg.read
      accepts_directories: true
      filename_patterns:
        ["*.svs", "*.tif", "*.tiff", "*.btf", "*.tf8", "*.zarr", "*.nd2", "*.czi", "*.lif", "*.mrc", "*.mrcs", "*.map", "*.rec",
         "*.ndpi", "*.qptiff", "*.scn", "*.bif", "*.lsm", "*.stk", "*.ome", "*.dm3", "*.dm4"]
  sample_data:
    - command: napari-texseg.textures
      key: textures
      display_name: Three textures, with strokes
    - command: napari-texseg.tissue
      key: tissue
      display_name: Stained tissue, with strokes
