// Pointers to private members of ns-3. Access checks do not apply to an explicit template
// instantiation, so ns-3 needs no patch.
#pragma once

#include "ns3/aodv-routing-protocol.h"
#include "ns3/yans-wifi-channel.h"

namespace fanetlab
{

template <typename Tag, auto Member>
struct Expose
{
    friend auto Reach(Tag) { return Member; }
};

#define FANETLAB_EXPOSE(Tag, member)                                                               \
    struct Tag { friend auto Reach(Tag); };                                                        \
    template struct Expose<Tag, &member>

FANETLAB_EXPOSE(Table, ns3::aodv::RoutingProtocol::m_routingTable);
FANETLAB_EXPOSE(TableEntries, ns3::aodv::RoutingTable::m_ipv4AddressEntry);
FANETLAB_EXPOSE(Neighbours, ns3::aodv::RoutingProtocol::m_nb);
FANETLAB_EXPOSE(NeighbourEntries, ns3::aodv::Neighbors::m_nb);
FANETLAB_EXPOSE(NeighbourTimer, ns3::aodv::Neighbors::m_ntimer);
FANETLAB_EXPOSE(SeenRequests, ns3::aodv::RoutingProtocol::m_rreqIdCache);
FANETLAB_EXPOSE(OwnSequence, ns3::aodv::RoutingProtocol::m_seqNo);
FANETLAB_EXPOSE(OwnRequestId, ns3::aodv::RoutingProtocol::m_requestId);
FANETLAB_EXPOSE(HoldAndSearch, ns3::aodv::RoutingProtocol::DeferredRouteOutput);
FANETLAB_EXPOSE(NoteNeighbour, ns3::aodv::RoutingProtocol::UpdateRouteToNeighbor);
FANETLAB_EXPOSE(BreakLink, ns3::aodv::RoutingProtocol::SendRerrWhenBreaksLinkToNextHop);
FANETLAB_EXPOSE(Searches, ns3::aodv::RoutingProtocol::m_addressReqTimer);
FANETLAB_EXPOSE(Buffer, ns3::aodv::RoutingProtocol::m_queue);
FANETLAB_EXPOSE(BufferEntries, ns3::aodv::RequestQueue::m_queue);
FANETLAB_EXPOSE(Listeners, ns3::YansWifiChannel::m_phyList);

#undef FANETLAB_EXPOSE

} // namespace fanetlab
