test(
  'openshift',
  executable(
    'openshift-test',
    'hypershift_test.cpp',
    'pinned_sets_test.cpp',
    'pool_test.cpp',
    'pool_view_test.cpp',
    'release_duty_test.cpp',
    'storage_changes_test.cpp',
    'task_reports_test.cpp',
    dependencies: [test_support, hypershift, pool, tasks],
    kwargs: test_program,
  ),
  suite: 'unit',
)
