site_name: nearfold
site_description: Labels for new rows from their nearest neighbours, and the methods beneath them.
# The site can then be read from a folder, with no server.
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/
hooks:
  - docs/hooks.py

nav:
  - Home: index.md
  - Tutorials:
      - cells.md
      - tables.md
      - tour.md
  - Guides:
      - labelling.md
      - report.md
      - plots.md
      - scale.md
      - migrating.md
  - Reference:
      - cli.md
      - files.md
      - api.md
      - glossary.md
  - About:
      - comparison.md
      - performance.md
      - architecture.md
      - upgrading.md
      - Licence: licence.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features:
    - content.code.copy
    - navigation.sections

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: null
            extensions: [docs/docstrings.py]
            # api.md describes the methods that all the embeddings share.
            filters: ["!^_", "!^(n_axes|training_rows|linear_map|state|from_state|central_row)$"]
            heading_level: 3
            inherited_members: true
            members_order: source
            show_bases: false
            show_root_heading: true
            show_labels: false
            show_source: false
