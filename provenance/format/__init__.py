"""The stored forms of evidence: records, envelopes, links and arrays.

A link's `products` are the stage's files, and its `materials` those of the stages that it used. Its `environment`
binds it to one place:

- `format`: 1
- `run`: 256 random bits, the same in every link of the run
- `index`, `previous`: Its place from 0, and the SHA-256 of the payload of the link before it
- `kind`, `time`: Its kind, and the signer's own clock, which is shown and never relied on

Outside a run, an envelope may be written in any way that DSSE allows: either base64 alphabet, several signatures,
no key id, unknown fields. Inside a run, every byte of a link is as qattest wrote it. A signed payload with an
unknown field holds as newer, although in-toto would ignore it, as the field could be a requirement.

Whatever is stored has one reading. These forms, on which tools would differ, block:

- JSON that qattest reads as evidence: A key given twice, at any depth.
- an envelope or bundle: A field that another tool takes for the payload, such as `Payload` or `dsse_envelope`.
- a commitment or reference: A subject other than the opening or the predictions that it describes.
- an array: A header other than NumPy's own in version 1.0; a boolean that is not 0 or 1.
- a job: A term, register or field given twice; set padding bits; a register in an estimator's result; any further
  file.
- a step: A file that its record does not list.
- an archive: Entries that unpack differently with another tool.

Each digest is a SHA-256, of the following.

- a file: its bytes
- a circuit (`provenance.circuit_digest`): its canonical text, in UTF-8
- an array or kernel (`array_digest`, `kernel_digest`): the line `qattest-array f [ROWS, COLUMNS]` and the values as
  little-endian doubles in row order, with -0 as 0. A complex array has `c` for `f`. A kernel must be finite.
- a table: the JSON list of its column names in lower case, its ids, the digest of its values, and its labels if it
  is a training table
- a signed file: its payload, whatever wraps it

An array's header must agree with its file's size, so it cannot claim memory.
"""
