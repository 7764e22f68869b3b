defaults:
  - common
  - problem: null  # the simulator to sample; leave it out for records alone
  - _self_
  - override hydra/job_logging: none

width: 0.01  # a pair is sampled until every outcome's Clopper-Pearson interval is narrower
confidence: 0.95
max_steps: null  # refuse to start if more samples are expected; null: 5 billion, or fewer where a step is slow
episodes: null  # that score the policy on a simulator; null: as many as take a few seconds
records: null  # a table of field records: state, action, reward, next_state
prior_weight: null  # with a problem and records: the model counts as so many records of each state and action
discount: null  # for records alone
end_states: null  # states of the records in which nothing more is gained or lost, such as [eradicated]
ignore: null  # columns of the records that are no part of the model
resamples: 200
