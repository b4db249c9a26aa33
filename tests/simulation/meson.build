test(
  'simulation',
  executable(
    'simulation-test',
    'catalog.cpp',
    'cluster_sequence.cpp',
    'model_cluster.cpp',
    'model_disk.cpp',
    'model_node.cpp',
    'model_os.cpp',
    'simulation_test.cpp',
    'standalone_sequence.cpp',
    'world.cpp',
    dependencies: [test_support, openshift],
    build_by_default: false,
  ),
  suite: ['unit', 'simulation'],
  timeout: 1200,
)
