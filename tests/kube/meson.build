pytest_programs += executable('kube-driver', 'driver.cpp', dependencies: [metrics, tasks], kwargs: test_program)

test(
  'kube',
  executable('kube-test', 'backoff_test.cpp', dependencies: [test_support, kube], kwargs: test_program),
  suite: 'unit',
)
