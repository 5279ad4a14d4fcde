site_name: df_impute
site_description: Multiple imputation for survey data, on pandas and polars frames
theme:
  name: readthedocs
nav:
  - Tutorial: index.md
  - Coming from other tools: coming-from.md
  - Manual:
      - The schema: schema.md
      - Frames as you load them: loading.md
      - Imputation methods: methods.md
      - Analysis: analysis.md
      - Tests of hypotheses: tests.md
      - Diagnostics: diagnostics.md
      - Saving and exporting: saving.md
      - Weighting: weighting.md
      - Ordinal items and evaluation: ordinal.md
      - Missing-indicator regression: missing-indicator.md
      - Unit nonresponse: response-model.md
      - scikit-learn: scikit-learn.md
      - Scaling: scaling.md
  - Evidence:
      - Validity: validity.md
      - Speed: speed.md
  - API reference: api.md
  - Architecture: architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
validation:
  omitted_files: warn
  anchors: warn
