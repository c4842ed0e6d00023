"""What a policy would miss: explained from the policy alone, and measured on forged copies of a run.

`--json` prints `rows`, with `notes`, `warnings` and the `policy`'s explanation. Each row has:

- `intervention`, `target`, `honest`: `honest` is true for a control that should pass.
- `trials`, `allowed`, `held`, `blocked`: The verdicts. A draw that changes nothing is drawn again, or else not
  counted.
- `material`, `material_allowed`: Frauds that move the result, either way, by more than the policy's `materiality`.
- `blind`, `missed`, `false_allows`: The allowed frauds, by cause.
- `outcome`, `checks`, `notes`: The row in a word; how often each check objected; why it was skipped, or a control
  stopped.
- `strengths`: The same counts at each `strength`.

How the copies are made:

- No private key is read. Each party gets a throw-away key, which it keeps in all its roles. The policy, the label
  commitment and any calibration are signed again with those. The copies lie in a temporary folder, and are removed.
- The custodian is honest, and signs no more than the policy's claim. Under `self_attested`, an operator who holds
  the custodian's key vouches for its own false labels.
- No label is read without `--labels`. Stand-ins that give the run's confusion matrix take their place, so which
  trials are material can differ from the true labels'. With `--labels` the workers get the labels, and the output
  only counts, from trials whose seeds depend on all the labels.
- Nothing is submitted, and no service is called. New counts are the run's own, with just enough shots turned to
  follow the new Ksem. That is exact for a noiseless simulator, and an approximation for a noisy device.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
