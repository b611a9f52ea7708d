- id: vault-tools-check
  name: vault-tools check
  description: Report broken links and invalid notes in an Obsidian vault
  entry: vault-tools check
  language: python
  # A change breaks links in notes that it does not touch, and a deletion touches no note at all.
  pass_filenames: false
  always_run: true
- id: vault-tools-check-new
  name: vault-tools check (new findings)
  description: Report only the broken links and invalid notes that the last commit did not have
  entry: vault-tools check --since HEAD
  language: python
  pass_filenames: false
  always_run: true
