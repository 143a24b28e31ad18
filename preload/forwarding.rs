//! `run` tells Open MPI to start its helpers on other nodes with `STARPU_FXT_TRACE=1`. If the job's
//! script turns tracing off, only those ranks would trace, and would wait for the others for ever.
//! So each process, `mpirun` among them, makes that one digit agree with its own switch.

use core::ffi::CStr;

use crate::c;

const START_OF_AGENT: &[u8] = b"env STARPU_FXT_TRACE=";

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = follow_switch;

extern "C" fn follow_switch() {
    let digit =
        if c::number(c"STARPU_FXT_TRACE").is_some_and(|value| value > 0) { b'1' } else { b'0' };
    // SAFETY: The variable is a C string that may be written, and the digit lies within it.
    unsafe {
        let agent = c::getenv(c"OMPI_MCA_orte_launch_agent".as_ptr());
        if !agent.is_null()
            && let Some([b'0' | b'1', b' ', ..]) =
                CStr::from_ptr(agent).to_bytes().strip_prefix(START_OF_AGENT)
        {
            agent.cast::<u8>().add(START_OF_AGENT.len()).write(digit);
        }
    }
}
