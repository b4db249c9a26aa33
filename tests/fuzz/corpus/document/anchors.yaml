# A comment.
---
base: &base {mode: 0644, user: {name: core}, ratio: 1.5e3, on: yes, none: ~}
files:
  - <<: [*base]
    path: !!str /etc/a
    text: |
      two
      lines
  - "quoted \u00e9": 'it''s'
...
