/* Prints where an interpreter's own headers put the fields that `Layout` names. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define SHOW(name, value) printf("%s: %zu\n", #name, (size_t)(value))
#define FIELD(name, type, field) SHOW(name, offsetof(type, field))

int main(void) {
    FIELD(first_interpreter, _PyRuntimeState, interpreters.head);
    FIELD(next_interpreter, PyInterpreterState, next);
    FIELD(next_thread, PyThreadState, next);
    FIELD(thread_handle, PyThreadState, thread_id);
    FIELD(code_file, PyCodeObject, co_filename);
    FIELD(code_first_line, PyCodeObject, co_firstlineno);
    FIELD(object_type, PyObject, ob_type);
    FIELD(object_length, PyVarObject, ob_size);
    FIELD(bytes_data, PyBytesObject, ob_sval);
    FIELD(text_state, PyASCIIObject, state);
    SHOW(ascii_data, sizeof(PyASCIIObject));
    SHOW(wide_data, sizeof(PyCompactUnicodeObject));
    FIELD(type_name, PyTypeObject, tp_name);
    FIELD(type_flags, PyTypeObject, tp_flags);
    FIELD(type_shared_keys, PyHeapTypeObject, ht_cached_keys);
    FIELD(dict_keys, PyDictObject, ma_keys);
    FIELD(dict_values, PyDictObject, ma_values);

#if PY_MINOR_VERSION <= 10
    FIELD(first_thread, PyInterpreterState, tstate_head);
    FIELD(thread_frame, PyThreadState, frame);
    FIELD(frame_caller, PyFrameObject, f_back);
    FIELD(frame_code, PyFrameObject, f_code);
    FIELD(frame_instruction, PyFrameObject, f_lasti);
    FIELD(frame_locals, PyFrameObject, f_localsplus);
    FIELD(code_name, PyCodeObject, co_name);
    FIELD(code_bytecode, PyCodeObject, co_code);
#else
    FIELD(first_thread, PyInterpreterState, threads.head);
    FIELD(thread_id, PyThreadState, native_thread_id);
    FIELD(frame_caller, _PyInterpreterFrame, previous);
    FIELD(frame_locals, _PyInterpreterFrame, localsplus);
    FIELD(code_name, PyCodeObject, co_qualname);
    FIELD(code_bytecode, PyCodeObject, co_code_adaptive);
#endif

#if PY_MINOR_VERSION == 9
    FIELD(code_lines, PyCodeObject, co_lnotab);
#else
    FIELD(code_lines, PyCodeObject, co_linetable);
#endif

#if PY_MINOR_VERSION == 11
    FIELD(frame_entry_mark, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 12
    FIELD(frame_entry_mark, _PyInterpreterFrame, owner);
#endif

#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    FIELD(thread_frame, PyThreadState, cframe);
    FIELD(call_frame, _PyCFrame, current_frame);
    FIELD(call_caller, _PyCFrame, previous);
    FIELD(frame_code, _PyInterpreterFrame, f_code);
    FIELD(frame_instruction, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
    FIELD(thread_frame, PyThreadState, current_frame);
    FIELD(frame_code, _PyInterpreterFrame, f_executable);
    FIELD(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif

#ifdef Py_GIL_DISABLED
    FIELD(frame_copy, _PyInterpreterFrame, tlbc_index);
    FIELD(code_copies, PyCodeObject, co_tlbc);
#endif
}
