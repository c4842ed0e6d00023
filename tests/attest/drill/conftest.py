from tests.support.drill import drilled, policies, project, public, signed
