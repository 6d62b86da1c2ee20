// The layouts and codes of collectors/measuring/observations.py, and how to read them off an ns-3 packet.
#pragma once

#include "ns3/ipv4-header.h"
#include "ns3/packet.h"
#include "ns3/simulator.h"

namespace fanetlab
{
using namespace ns3;

enum Kind : uint8_t { DATA, RREQ, RREP, RERR, RREP_ACK, HELLO, ICMP };
enum Action : uint8_t { CREATED, SENT, FORWARDED, RECEIVED, OVERHEARD, DROPPED };
enum State : uint8_t { ABSENT, VALID, INVALID, SEARCHING };
enum Verdict { PASS, DROP, ADOPT };

constexpr int NOBODY = -1;
constexpr int8_t NO_SIGNAL = -128;
constexpr uint16_t AODV_PORT = 654;
constexpr uint16_t DATA_PORT = 9;
constexpr uint32_t FIRST_ADDRESS = 0x0a000001; // 10.0.0.1/16 is node 0
constexpr uint32_t BROADCAST_ADDRESS = 0x0a00ffff;

struct LogEntry
{
    int64_t time;
    uint32_t sequence, originSequence;
    int16_t node, peer, receiver, origin, destination;
    uint8_t action, kind, hops;
    int8_t signal;
};

struct RadioState
{
    int64_t unacknowledged, busy, queued;
};

struct RouteRecord
{
    int64_t expires;
    uint32_t sequence;
    int32_t precursors;
    int16_t nextHop, hops;
    uint8_t state, sequenceValid, attempts;
};

inline Ipv4Address AddressOf(int node)
{
    return Ipv4Address(node == NOBODY ? BROADCAST_ADDRESS : FIRST_ADDRESS + node);
}

inline int NodeAt(uint32_t address)
{
    return address >= FIRST_ADDRESS && address < BROADCAST_ADDRESS ? address - FIRST_ADDRESS : NOBODY;
}

// Node n has the hardware address n + 1.
inline int NodeAt(const Address& hardware)
{
    uint8_t bytes[Address::MAX_SIZE];
    hardware.CopyTo(bytes);
    return bytes[0] & 1 ? NOBODY : (bytes[4] << 8 | bytes[5]) - 1;
}

// A packet's fields, at the offsets of RFC 3561 section 5. `datagram` starts at the UDP header.
struct Fields : LogEntry
{
    uint32_t requestId = 0;

    Fields(const Ipv4Header& ip, const Packet& datagram)
        : LogEntry{}
    {
        uint8_t bytes[32] = {};
        datagram.CopyData(bytes, sizeof bytes);
        const uint8_t* body = bytes + 8;
        auto word = [body](int at) -> uint32_t {
            return uint32_t(body[at]) << 24 | body[at + 1] << 16 | body[at + 2] << 8 | body[at + 3];
        };
        origin = NodeAt(ip.GetSource().Get());
        destination = NodeAt(ip.GetDestination().Get());
        kind = ip.GetProtocol() != 17 ? ICMP : (bytes[2] << 8 | bytes[3]) == AODV_PORT ? body[0] : DATA;
        if (kind == DATA)
        {
            sequence = word(0);
        }
        else if (kind == RREQ || kind == RREP)
        {
            const int at = kind == RREQ ? 8 : 4;
            hops = body[3];
            requestId = word(4);
            destination = NodeAt(word(at));
            sequence = word(at + 4);
            origin = NodeAt(word(at + 8));
            originSequence = kind == RREQ ? word(20) : 0;
            kind = kind == RREP && origin == destination ? HELLO : kind;
        }
    }
};

} // namespace fanetlab
