unit_tests += {'worker': {'sources': files('worker.c')}}
