description: Three models answer apart and read each other; a synthesis gives what they agree on, and steps for a blueprint.
inputs:
  question: {type: string}
  models: {type: list, default: [], description: Up to three model names; the usual model takes the seats that are left}
steps:
  - id: first
    needs: []
    model: "{{ inputs.models[0] | default('') }}"
    prompt: "Answer with your reasons, looking above all for the most direct answer: {{ inputs.question }}"
  - id: second
    needs: []
    model: "{{ inputs.models[1] | default('') }}"
    prompt: "Answer with your reasons, looking above all for what could go wrong: {{ inputs.question }}"
  - id: third
    needs: []
    model: "{{ inputs.models[2] | default('') }}"
    prompt: "Answer with your reasons, looking above all for an approach that others would overlook: {{ inputs.question }}"
  - id: first_again
    needs: [first, second, third]
    model: "{{ inputs.models[0] | default('') }}"
    prompt: |
      Say where the others change your mind, where they do not, and what you now answer to: {{ inputs.question }}
      <yours>{{ steps.first.output }}</yours>
      <other>{{ steps.second.output }}</other>
      <other>{{ steps.third.output }}</other>
  - id: second_again
    needs: [first, second, third]
    model: "{{ inputs.models[1] | default('') }}"
    prompt: |
      Say where the others change your mind, where they do not, and what you now answer to: {{ inputs.question }}
      <yours>{{ steps.second.output }}</yours>
      <other>{{ steps.first.output }}</other>
      <other>{{ steps.third.output }}</other>
  - id: third_again
    needs: [first, second, third]
    model: "{{ inputs.models[2] | default('') }}"
    prompt: |
      Say where the others change your mind, where they do not, and what you now answer to: {{ inputs.question }}
      <yours>{{ steps.third.output }}</yours>
      <other>{{ steps.first.output }}</other>
      <other>{{ steps.second.output }}</other>
  - id: synthesis
    needs: [first_again, second_again, third_again]
    prompt: |
      Sum up a council on this question, in its language. Keep real disputes as disputes. Give the steps that follow
      from the agreement. {{ inputs.question }}
      <member>{{ steps.first_again.output }}</member>
      <member>{{ steps.second_again.output }}</member>
      <member>{{ steps.third_again.output }}</member>
    schema:
      type: object
      required: [agreement, disputes, open_questions, steps]
      additionalProperties: {type: array, items: {type: string}}
outputs:
  agreement: {type: list, value: "{{ steps.synthesis.output.agreement }}"}
  disputes: {type: list, value: "{{ steps.synthesis.output.disputes }}"}
  open_questions: {type: list, value: "{{ steps.synthesis.output.open_questions }}"}
  steps: {type: list, value: "{{ steps.synthesis.output.steps }}"}
