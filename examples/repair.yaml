# Has a model repair code whose tests fail, and lets it change only the code.
# The first two steps stand in for your project: they put a small bug in a scratch folder.
# It needs python3, and ANTHROPIC_API_KEY on the worker.
model: anthropic/claude-sonnet-5-5
budget: {turns: 12, tokens: 100000}

approval:
  tools: [agent, read_file, list_dir, write_file, apply_patch, search]
  on_untrusted: offline
  rules:
    - allow: shell(python3 -m unittest *)

steps:
  - tool: write_file
    with:
      path: slug.py
      content: |
        def slug(title):
            return "-".join(title.split())

  - tool: write_file
    with:
      path: test_slug.py
      content: |
        import unittest
        from slug import slug

        class SlugTest(unittest.TestCase):
            def test_lower_case(self):
                self.assertEqual(slug("Hello World"), "hello-world")

  - id: test
    shell: python3 -m unittest
    may_fail: true

  - id: fix
    if: test.failed
    agent: "Fix the code so that these tests pass: ${{ steps.test.output }}"
    until: python3 -m unittest    # run by Remit, not claimed by the model
    protect: ["test_*.py"]        # put back before each check, however they were changed
    limit:
      rules:
        - deny: apply_patch(test_*)    # covers write_file too
          reason: the tests say what is right

  - tool: read_file
    with: {path: slug.py}
