# Points the site at a version that has been built. release.yaml starts it, also to roll back.
lock: production                  # a child shares its parent's lock; alone, it waits for it
workspace: ./site
bash: strict
inputs: {version: ""}

approval:
  rules:
    - allow: shell(ln -sfn releases/* current)

steps:
  - shell: |
      test -d "releases/$INPUT_VERSION"
      ln -sfn "releases/$INPUT_VERSION" current
