from tests.support.fleet import mixed, trust
