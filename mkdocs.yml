site_name: shiftgauge
# The pages link to each other, and to the examples, as files. So the site is the repository.
docs_dir: .
site_dir: ../shiftgauge-site
exclude_docs: |
  /*
  !/*.md
  !/docs/
  !/examples/
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: material
  font: false
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - same-dir
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            allow_inspection: false
            heading_level: 3
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            merge_init_into_class: true
nav:
  - README.md
  - docs/tutorial.md
  - docs/platforms.md
  - Tables:
      - docs/tables.md
      - docs/files.md
      - docs/reading.md
      - docs/context.md
      - docs/timeline.md
      - docs/policy.md
      - docs/alerts.md
      - docs/streams.md
      - docs/impact.md
      - docs/weights.md
  - Samples:
      - docs/mmd.md
      - docs/tests.md
      - docs/embeddings.md
      - docs/groups.md
      - docs/bounds.md
      - docs/theory.md
      - docs/adaptation.md
      - docs/batch.md
      - docs/gpu.md
  - Reference:
      - docs/api.md
      - docs/commands.md
      - docs/formats.md
      - docs/privacy.md
      - docs/migration.md
      - CHANGELOG.md
  - Evidence:
      - docs/evidence/README.md
      - docs/evidence/performance.md
      - docs/evidence/expansion.md
      - docs/evidence/accuracy.md
      - docs/evidence/integers.md
      - docs/evidence/sketch.md
      - docs/evidence/batch.md
      - docs/evidence/tests.md
      - docs/evidence/embeddings.md
      - docs/evidence/context.md
      - docs/evidence/tables.md
      - docs/evidence/timeline.md
      - docs/evidence/streams.md
      - docs/evidence/impact.md
      - docs/evidence/weights.md
      - docs/evidence/bounds.md
      - docs/evidence/adaptation.md
      - docs/data.md
  - Developing:
      - CONTRIBUTING.md
      - docs/architecture.md
      - docs/core.md
