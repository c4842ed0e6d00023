from tests.support.audit import disjoint, paper, pooled
