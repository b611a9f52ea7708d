- id: vault-tools-check
  name: vault-tools check
  description: Report broken links and invalid notes in an Obsidian vault
  entry: vault-tools check
  language: python
  # A change breaks links in notes that it does not touch, and a deletion touches no note at all.
  pass_filenames: false
  always_run: true
