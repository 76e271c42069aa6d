unit_tests += {'run-accumulator': {'sources': files('accumulator.c')}}
