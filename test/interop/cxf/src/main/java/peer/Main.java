package peer;

import jakarta.xml.ws.WebServiceException;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.logging.Logger;
import org.apache.cxf.Bus;
import org.apache.cxf.BusFactory;
import org.apache.cxf.feature.Feature;
import org.apache.cxf.frontend.ClientProxy;
import org.apache.cxf.jaxws.JaxWsProxyFactoryBean;
import org.apache.cxf.jaxws.JaxWsServerFactoryBean;
import org.apache.cxf.transport.http.HTTPConduit;
import org.apache.cxf.ws.addressing.WSAddressingFeature;
import org.apache.cxf.ws.rm.RM11Constants;
import org.apache.cxf.ws.rm.RMManager;
import org.apache.cxf.ws.rm.feature.RMFeature;
import org.apache.cxf.ws.rm.manager.DeliveryAssuranceType;
import org.apache.cxf.ws.rmp.v200502.RMAssertion;

/**
 * Apache CXF as a source and a destination of WS-RM 1.1, exactly once and in order. It takes one
 * command a line, and ends with its standard input:
 *
 * <pre>
 * serve BINDING URL              answers "serving", and then prints each order that it is given
 * send BINDING URL TOKEN COUNT   sends the orders from 1 to COUNT, and answers "acknowledged"
 * end                            closes and terminates what it has sent in, and answers "ended"
 * </pre>
 */
public final class Main {
  private static final Logger LOG = Logger.getLogger("peer");

  private Main() {}

  public static void main(String[] args) throws IOException, InterruptedException {
    try (BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))) {
      Bus sender = null;
      for (String line = in.readLine(); line != null; line = in.readLine()) {
        String[] words = line.split(" ");
        switch (words[0]) {
          case "serve" -> serve(words[1], words[2]);
          case "send" -> sender = send(words[1], words[2], words[3], Integer.parseInt(words[4]));
          default -> {
            sender.shutdown(true);
            System.out.println("ended");
          }
        }
      }
    }
    System.exit(0);
  }

  private static List<Feature> reliable() {
    DeliveryAssuranceType assurance = new DeliveryAssuranceType();
    assurance.setExactlyOnce(new DeliveryAssuranceType.ExactlyOnce());
    assurance.setInOrder(new DeliveryAssuranceType.InOrder());
    RMAssertion.BaseRetransmissionInterval interval = new RMAssertion.BaseRetransmissionInterval();
    interval.setMilliseconds(300L);
    RMAssertion assertion = new RMAssertion();
    assertion.setBaseRetransmissionInterval(interval);
    RMFeature feature = new RMFeature();
    feature.setRMNamespace(RM11Constants.NAMESPACE_URI);
    feature.setDeliveryAssurance(assurance);
    feature.setRMAssertion(assertion);
    return List.of(new WSAddressingFeature(), feature);
  }

  private static void serve(String binding, String url) {
    JaxWsServerFactoryBean factory = new JaxWsServerFactoryBean();
    factory.setBus(BusFactory.newInstance().createBus());
    factory.setBindingId(binding);
    factory.setAddress(url);
    factory.setServiceClass(Orders.class);
    factory.setServiceBean((Orders) System.out::println);
    factory.getFeatures().addAll(reliable());
    factory.create();
    System.out.println("serving");
  }

  private static Bus send(String binding, String url, String token, int count) throws InterruptedException {
    Bus bus = BusFactory.newInstance().createBus();
    JaxWsProxyFactoryBean factory = new JaxWsProxyFactoryBean();
    factory.setBus(bus);
    factory.setBindingId(binding);
    factory.setAddress(url);
    factory.setUsername("any");
    factory.setPassword(token);
    factory.getFeatures().addAll(reliable());
    Orders orders = factory.create(Orders.class);
    ((HTTPConduit) ClientProxy.getClient(orders).getConduit()).getClient().setVersion("1.1");
    for (int n = 1; n <= count; n++) {
      try {
        orders.order(Integer.toString(n));
      } catch (WebServiceException lost) {
        LOG.info(lost::toString); // it is in the retransmission queue all the same
      }
    }
    while (!bus.getExtension(RMManager.class).getRetransmissionQueue().isEmpty()) {
      Thread.sleep(20);
    }
    System.out.println("acknowledged");
    return bus;
  }
}
