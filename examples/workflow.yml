# Copy to .github/workflows/attest.yml. One job runs and signs with no stored key; another decides.
# Your requirements.txt names qattest, and examples/vqe.py stands for your own script.
name: attest
on:
  push:
    branches: [main]
permissions:
  contents: read

jobs:
  run:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write # Sigstore certifies this workflow's identity
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - name: Run and sign
        run: |
          python examples/vqe.py runs/vqe keyless
          qattest pack runs/vqe --out run.zip
      - uses: actions/upload-artifact@v4
        with:
          name: run
          path: run.zip

  verify:
    needs: run
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - uses: actions/download-artifact@v4
        with:
          name: run
      # For a verdict that is not self-attested, name this identity as the operator in a policy,
      # and give --policy and --trust here.
      - name: Verify
        env:
          SIGNER: identity=${{ github.server_url }}/${{ github.workflow_ref }},issuer=https://token.actions.githubusercontent.com
        run: qattest verify run.zip --signer "$SIGNER" --junit junit.xml --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: junit
          path: junit.xml
