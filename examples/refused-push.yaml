# Shows what a refusal looks like: no rule allows the push, so it never runs.
workspace: ..

approval:
  rules:
    - allow: shell(git log *)

steps:
  - shell: git push origin HEAD
