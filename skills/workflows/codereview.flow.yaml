description: Reviews code for bugs and for security, apart, and reports what holds up.
inputs:
  target: {type: string, default: the whole project, description: "Files, or a part of the project"}
steps:
  - id: bugs
    agent: "Review {{ inputs.target }} for bugs: wrong results, lost data, unhandled cases. Give each with file and line."
    writes: []
  - id: security
    needs: []
    agent: "Review {{ inputs.target }} for security: injection, leaked secrets, missing checks. Give each with file and line."
    writes: []
  - id: report
    needs: [bugs, security]
    agent: |
      Check each of these findings against the code. Drop those that do not hold, and report the rest, the worst first,
      each with its file, line and fix.
      {{ steps.bugs.output }}
      {{ steps.security.output }}
    writes: []
outputs:
  review: {value: "{{ steps.report.output }}"}
