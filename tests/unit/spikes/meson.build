unit_tests += {'spikes-rates': {'sources': files('rates.c')}}
