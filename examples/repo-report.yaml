# Reports on this repository: its latest commits, and its lines of Go by package.
workspace: ..

approval:
  rules:
    - allow: shell(git log *)
    - allow: shell(git grep *)
    - allow: shell(awk *)
    - allow: shell(sort *)
    - allow: write_file(report.md)

steps:
  - id: commits
    shell: git log --oneline --no-decorate -5
    limit: {write: []}        # this step can change nothing

  - id: lines
    shell: |
      git grep -c '' -- '*.go' ':!*_test.go' |
        awk -F: '{ sub("/[^/]*$", "", $1); n[$1] += $2 } END { for (p in n) printf "%6d %s\n", n[p], p }' |
        sort -rn
    limit: {write: []}

  - tool: write_file
    with:
      path: report.md
      content: |
        # Repository report

        ## Latest commits
        ```
        ${{ steps.commits.output }}
        ```

        ## Lines of Go by package
        ```
        ${{ steps.lines.output }}
        ```
