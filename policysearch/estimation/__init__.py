"""Estimating a model from a simulator or from field records, and how far its advice can be trusted.

| Module | Its job |
|---|---|
| `counts` | Sufficient statistics of the observed transitions |
| `sampling` | Gets them from a simulator |
| `model` | Makes a problem of them, or of field records |
| `confidence_set` | The outcomes that a sample may have missed |
| `allocation` | Spends further samples where those could change the advice |
| `bootstrap` | An interval for the optimum, and how sure each state's advice is |
| `never_left` | What hangs on the states that records reach but never leave |
"""
