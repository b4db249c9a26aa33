pytest_programs += executable('systemd-driver', 'driver.cpp', dependencies: [systemd, host], kwargs: test_program)
