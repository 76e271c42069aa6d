subdir('lib')
subdir('pmuctl')

install_data('completion/pmuctl', install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('completion/_pmuctl', install_dir: get_option('datadir') / 'zsh/vendor-completions')
