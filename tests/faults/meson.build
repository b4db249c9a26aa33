pytest_programs += shared_module('injector', 'injector.cpp', dependencies: cpp.find_library('dl'), name_prefix: '',
                                 kwargs: test_program)
