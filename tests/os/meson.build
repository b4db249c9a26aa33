os_driver = executable('os-driver', 'driver.cpp', dependencies: [json, os], kwargs: test_program)
