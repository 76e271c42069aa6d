subdir('lib')
subdir('pmuctl')
