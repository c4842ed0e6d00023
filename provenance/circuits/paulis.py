"""The matrix of each letter of an observable: the Paulis, and the projectors on their eigenstates."""

import numpy as np

PAULIS = {"X": np.array([[0, 1], [1, 0]]), "Y": np.array([[0, -1j], [1j, 0]]), "Z": np.diag([1, -1])}
LETTERS = PAULIS | {
    letter: (np.eye(2) + sign * PAULIS[axis]) / 2
    for axis, pair in (("X", "+-"), ("Y", "rl"), ("Z", "01"))
    for letter, sign in zip(pair, (1, -1), strict=True)
}
