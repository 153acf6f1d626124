"""Sparse coding and dictionary learning. Signals and atoms are rows."""

from asdlib.sparse.learning import LearnedDictionary, ksvd
from asdlib.sparse.pursuit import omp

__all__ = ["LearnedDictionary", "ksvd", "omp"]
