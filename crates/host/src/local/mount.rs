use std::path::Path;

use rustix::fs::StatFs;

/// Whether `path`, which need not exist, is on a file system whose locks and shared memory cannot
/// be trusted: NFS, SMB, 9p, FUSE and the like.
pub fn is_network_mount(path: &Path) -> bool {
    let Ok(path) = std::path::absolute(path) else { return false };
    path.ancestors().find_map(|folder| rustix::fs::statfs(folder).ok()).is_some_and(|stat| is_remote(&stat))
}

#[cfg(target_os = "linux")]
fn is_remote(stat: &StatFs) -> bool {
    const MAGIC_NUMBERS: [u32; 16] = [
        0x0000_6969, // NFS
        0x0000_517b, // SMB
        0xfe53_4d42, // SMB2
        0xff53_4d42, // CIFS
        0x0102_1997, // 9p
        0x6573_5546, // FUSE and virtiofs
        0x00c3_6400, // Ceph
        0x5346_414f, // OpenAFS
        0x6b41_4653, // kAFS
        0x7375_7245, // Coda
        0x0bd0_0bd0, // Lustre
        0x4750_4653, // GPFS
        0x0116_1970, // GFS2
        0x7461_636f, // OCFS2
        0x786f_4256, // VirtualBox shared folders
        0x1983_0326, // BeeGFS
    ];
    MAGIC_NUMBERS.contains(&(stat.f_type as u32))
}

#[cfg(target_os = "macos")]
fn is_remote(stat: &StatFs) -> bool {
    const MNT_LOCAL: u32 = 0x1000;
    let name: Vec<u8> = stat.f_fstypename.iter().map(|c| *c as u8).collect();
    stat.f_flags & MNT_LOCAL == 0 || name.windows(4).any(|part| part == b"fuse")
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_type_of_the_file_system_decides() {
        assert!(!is_network_mount(Path::new("/proc/no/such/file")));
        let mut stat = rustix::fs::statfs("/proc").unwrap();
        stat.f_type = 0x6969;
        assert!(is_remote(&stat));
    }
}
