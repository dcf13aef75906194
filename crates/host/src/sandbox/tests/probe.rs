//! System calls that a shell cannot make, for other tests to run as a command.

use std::io::Write;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use rustix::fd::AsRawFd;

use crate::local::c_string;

#[test]
#[ignore = "other tests run it as a command"]
#[allow(unsafe_code)]
fn probe() {
    let Ok(words) = std::env::var("PROBE") else { return };
    let last_error = || std::io::Error::last_os_error().raw_os_error();
    match words.split(' ').collect::<Vec<_>>()[..] {
        ["connect", path] => drop(UnixStream::connect(path).unwrap()),
        ["connect-abstract", name] => {
            UnixStream::connect_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
        }
        ["serve"] => {
            let _socket = UnixListener::bind("socket").unwrap();
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            std::fs::write("port", listener.local_addr().unwrap().port().to_string()).unwrap();
            listener.incoming().for_each(|client| client.unwrap().write_all(b"hello\n").unwrap());
        }
        // Neither call can do anything: the input is no terminal, and the path does not exist. So the
        // error tells whether the call was let through.
        ["type"] => {
            // SAFETY: the byte outlives the call.
            unsafe { libc::ioctl(std::io::stdin().as_raw_fd(), libc::TIOCSTI, c"x".as_ptr()) };
            assert_eq!(last_error(), Some(libc::ENOTTY));
        }
        ["unmount"] => {
            // SAFETY: the path outlives the call.
            unsafe { libc::umount2(c_string("no-such-folder").unwrap().as_ptr(), 0) };
            assert_eq!(last_error(), Some(libc::ENOENT));
        }
        _ => panic!("no such probe: {words}"),
    }
}
