//! Which addresses belong to the public internet, by IANA's registries of special-purpose addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const SPECIAL_V4: [([u8; 4], u32); 15] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    // Not in the registry: Azure's hosts answer their guests here.
    ([168, 63, 129, 16], 32),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];
/// Within the global unicast range, by their first 32 bits. Teredo and 6to4 lead to IPv4 addresses of any kind.
const SPECIAL_V6: [(u32, u32); 4] = [(0x2001_0000, 23), (0x2001_0db8, 32), (0x2002_0000, 16), (0x3fff_0000, 20)];
const GLOBAL_V6: (u32, u32) = (0x2000_0000, 3);

pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            !SPECIAL_V4.iter().any(|&(start, length)| is_within(address.to_bits(), (u32::from_be_bytes(start), length)))
        }
        IpAddr::V6(address) => behind_nat64(address).map_or_else(
            || {
                let head = (address.to_bits() >> 96) as u32;
                is_within(head, GLOBAL_V6) && !SPECIAL_V6.iter().any(|&range| is_within(head, range))
            },
            |address| is_public(address.into()),
        ),
    }
}

/// Where a network has only IPv6, every IPv4 host has such an address.
fn behind_nat64(address: Ipv6Addr) -> Option<Ipv4Addr> {
    matches!(address.segments(), [0x64, 0xff9b, 0, 0, 0, 0, ..]).then(|| Ipv4Addr::from_bits(address.to_bits() as u32))
}

fn is_within(bits: u32, (start, length): (u32, u32)) -> bool {
    (bits ^ start).leading_zeros() >= length
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_edges_of_each_range_fall_on_the_right_side() {
        let special = "0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.255.255.255 \
                       169.254.0.0 169.254.255.255 172.16.0.0 172.31.255.255 192.0.0.255 192.168.0.0 192.168.255.255 \
                       198.19.255.255 224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 \
                       64:ff9b:1::1 2001::1 2001:1ff::1 2001:db8::1 2002:a00:1:: fc00::1 fdff::1 fe80::1 fec0::1 ff02::1";
        let public = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 169.253.255.255 \
                      169.255.0.0 172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 198.20.0.0 223.255.255.255 \
                      ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2001:200::1 2003::1 2a00::1";
        for (addresses, expected) in [(special, false), (public, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}
