pytest_programs += shared_module('clock', 'clock.cpp', name_prefix: '', kwargs: test_program)
