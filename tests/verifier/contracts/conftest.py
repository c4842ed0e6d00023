from tests.support.labels import desk, postgres
from tests.support.projects import copy
