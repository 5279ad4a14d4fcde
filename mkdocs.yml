site_name: df_impute
site_description: Multiple imputation for survey data, on pandas and polars frames
theme:
  name: readthedocs
nav:
  - Tutorial: index.md
  - Coming from other tools: coming-from.md
  - Recipes:
      - A paper from start to finish: paper.md
      - A cohort with a Cox model: survival.md
      - A trial with dropout: trials.md
      - Pupils in schools: multilevel.md
      - A scale with a sum score: scales.md
      - An agency's release: releasing.md
  - Preparing data:
      - Reading files and frames: loading.md
      - Declaring the questionnaire: schema.md
  - Imputing:
      - Choosing how to impute: methods.md
      - Interactions and curves: interactions.md
      - Checking imputations: diagnostics.md
      - Updating a published imputation: updating.md
      - Saving and exporting: saving.md
      - Large data and clusters: scaling.md
  - Estimating:
      - Means, shares and tables: analysis.md
      - Regression: regression.md
      - Tests and contrasts: tests.md
      - Calibration: calibration.md
      - Tables for a paper: tables.md
  - Special methods:
      - Adjusting a mean for nonresponse: weighting.md
      - Ordinal items, and comparing methods: ordinal.md
      - Missing-indicator regression: missing-indicator.md
      - Unit nonresponse: response-model.md
      - scikit-learn: scikit-learn.md
  - Evidence:
      - How the default works: default.md
      - Validity: validity.md
      - Other studies: other-studies.md
      - Speed: speed.md
  - Glossary: glossary.md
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
