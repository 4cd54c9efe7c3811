//! Markdown and YAML as text: parsing, and edits that keep every other byte.
