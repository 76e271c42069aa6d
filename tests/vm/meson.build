executable('agent', 'agent.c', include_directories: root_include, dependencies: threads)
