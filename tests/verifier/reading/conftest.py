from tests.support.projects import copy
