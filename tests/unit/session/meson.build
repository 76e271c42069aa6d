unit_tests += {'session-arbiter': {'sources': files('arbiter.c')}}
