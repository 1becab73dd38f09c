site_name: qiskit-liegen
site_dir: build/site
strict: true
use_directory_urls: false  # So that the built pages also open as files.
exclude_docs: "*.py"

theme:
  name: material
  font: false  # No request to another host.
  features: [navigation.sections, navigation.footer, content.code.copy]

extra_css: [style.css]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_overloads: false
            separate_signature: true
            show_signature_annotations: true
            merge_init_into_class: true
            members_order: source
            filters: ["!^_"]

nav:
  - Overview: index.md
  - Tutorials:
      - tutorials/molecule.md
      - tutorials/graph.md
      - tutorials/data.md
  - Design:
      - how-to/grow.md
      - how-to/design.md
  - Analyse:
      - how-to/analyze.md
      - how-to/algebra.md
      - how-to/expressivity.md
      - how-to/reach.md
      - how-to/trainability.md
  - Run and train:
      - how-to/running.md
      - how-to/states.md
      - how-to/training.md
      - how-to/pytorch.md
      - how-to/compiling.md
      - how-to/hardware.md
  - Files and experiments:
      - how-to/circuit-files.md
      - how-to/operator-files.md
      - how-to/experiments.md
  - Theory:
      - explanation/frequencies.md
      - explanation/algebra.md
      - explanation/plateaus.md
      - explanation/shifts.md
      - explanation/engines.md
      - paper.md
  - Reference:
      - api.md
      - glossary.md
      - limits.md
      - formats.md
      - benchmarks.md
      - architecture.md
