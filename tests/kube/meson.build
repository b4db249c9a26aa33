pytest_programs += executable('kube-driver', 'driver.cpp', dependencies: cluster, kwargs: test_program)
