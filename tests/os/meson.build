pytest_programs += executable('os-driver', 'driver.cpp', dependencies: [json, os], kwargs: test_program)
