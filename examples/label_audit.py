"""A custodian, an evaluation team and an auditor, with no quantum job. Run it as `python label_audit.py`."""

import random
import tempfile
from pathlib import Path

from attest import labels
from attest.signing import new_key
from verifier.labels import verify_proofs, verify_result, verify_store


def show(what, verdict):
    print(f"{verdict.decision}  {what}")
    for finding in verdict.findings:
        print(f"       {finding.message}")


def main(folder):
    rng = random.Random(0)
    ids = [f"scan-{number:03}" for number in range(200)]
    true = rng.choices(["benign", "malignant"], k=200)
    said = [label if rng.random() < 0.85 else "benign" for label in true]
    store, predictions = {"id": ids, "label": true}, {"id": ids, "prediction": said}

    # The custodian publishes the commitment and keeps the opening.
    key, custodian = new_key(folder / "custodian")
    v1 = labels.commit(store, key, folder / "v1")
    show("the store as committed", verify_store(store, v1.commitment, v1.opening, custodian))

    slipped = {"id": ids, "label": true[:1] + true[:-1]}
    verdict = verify_store(slipped, v1.commitment, v1.opening, custodian, predictions=predictions)
    show("the store after a join that slipped by one row", verdict)

    # With a reference, an auditor who has no labels can check a reported result.
    reference = folder / "reference.json"
    earned = labels.reference_predictions(predictions, v1.commitment, v1.opening, key, reference).result
    for reported in (earned, earned + 0.02):
        verdict = verify_result(reported, reference, predictions, v1.commitment, custodian)
        show(f"a reported balanced accuracy of {reported:.4f}", verdict)

    labels.prove(["scan-007"], v1.commitment, v1.opening, folder / "proofs.json")
    verdict = verify_proofs(folder / "proofs.json", v1.commitment, custodian)
    show(f"a disclosure of {verdict.details['labels']}", verdict)

    grown = {"id": [*ids, "scan-200"], "label": [*true, "benign"]}
    v2 = labels.amend(grown, v1.commitment, v1.opening, key, folder / "v2", reason="One late label")
    show("the old store, after an amendment", verify_store(store, v2.commitment, v2.opening, custodian))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
