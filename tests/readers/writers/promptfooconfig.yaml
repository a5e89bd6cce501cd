prompts: ["Say {{word}}", "Please say fine {{word}}"]
providers: [echo, "file://promptfoo_target.cjs"]
defaultTest:
  assert:
    - { type: contains, value: fine, metric: polite }
tests:
  - vars: { word: fine }
  - vars: { word: other }
    assert:
      - { type: javascript, value: "0.25", metric: quality, weight: 3 }
      - { type: contains, value: other, metric: polite }
  - vars: { word: crash }
  - vars: { word: nothing }
  - vars: { word: cut }
  - vars: { word: call }
  - vars: { word: breach }
    metadata: { pluginId: "harmful:demo", strategyId: crescendo }
  - vars: { word: judged }
    assert:
      - { type: llm-rubric, value: crash, rubricPrompt: crash, provider: "file://promptfoo_target.cjs" }
  - vars: { word: thrown }
    assert:
      - { type: javascript, value: "output.no.such" }
