description: Builds software in phases (spec, plan, code, test, review, deliver), each held to what it may write.
inputs:
  goal: {type: string}
  test: {type: string, default: "", description: The test command; by default the plan names one}
steps:
  - id: spec
    agent: "Write SPEC.md for this goal, with numbered requirements that can be tested, and what is out of scope: {{ inputs.goal }}"
    writes: [/SPEC.md]
    expect: [SPEC.md]
    checkpoint: specified
  - id: plan
    agent: |
      Write PLAN.md from SPEC.md: the design, the files, and a test for each requirement. Answer with the one command
      that will run the tests.
      {% if steps.review is defined %}An earlier design was rolled back because: {{ steps.review.output.findings }}{% endif %}
    writes: [/PLAN.md]
    expect: [PLAN.md]
    schema: {type: object, required: [test], properties: {test: {type: string, minLength: 1}}}
    checkpoint: planned
  - id: code
    agent: |
      Write the code and the tests that PLAN.md and SPEC.md ask for. This must pass: {{ inputs.test or steps.plan.output.test }}
      {% if steps.test is defined and not steps.test.ok %}It failed with: {{ steps.test.error }}
      {% elif steps.review is defined %}The review found: {{ steps.review.output.findings }}{% endif %}
    writes: ["*", "!/SPEC.md", "!/PLAN.md", "!/TEST_REPORT.md", "!/DELIVERABLES.md", "!/KNOWLEDGE.md"]
  - id: test
    run: |
      printf '# Test report\n\n    $ %s\n' {{ inputs.test or steps.plan.output.test }} > TEST_REPORT.md
      bash -c {{ inputs.test or steps.plan.output.test }} > "$TMPDIR/output" 2>&1; status=$?
      { sed 's/^/    /' "$TMPDIR/output"; printf '\nExit status: %s\n' $status; } | tee -a TEST_REPORT.md
      exit $status
    writes: [/TEST_REPORT.md]
    may_fail: true
    repeat: [{from: code, while: not steps.test.ok, max: 3}]
  - id: review
    agent: |
      Review the code against SPEC.md and TEST_REPORT.md. Your verdict is `pass`, `rework` if the code needs mending, or
      `redesign` if the plan itself is wrong and the work should be rolled back.
    writes: []
    schema:
      type: object
      required: [verdict, findings]
      properties: {verdict: {enum: [pass, rework, redesign]}, findings: {type: array, items: {type: string}}}
    repeat:
      - {from: code, while: steps.review.output.verdict == "rework", max: 2}
      - {from: plan, while: steps.review.output.verdict == "redesign", max: 1, rollback: true}
  - id: deliver
    agent: |
      Write DELIVERABLES.md (what was built, how to run it, what is left) and KNOWLEDGE.md (the decisions, and the
      lessons for whoever goes on). Answer with a short summary for the user.
    writes: [/DELIVERABLES.md, /KNOWLEDGE.md]
    expect: [DELIVERABLES.md, KNOWLEDGE.md]
outputs:
  summary: {value: "{{ steps.deliver.output }}"}
  deliverables: {type: file, value: DELIVERABLES.md}
